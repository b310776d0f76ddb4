// The proleptic Gregorian calendar, for up to 2^28 days either side of 1970-01-01 and 2^23 months
// either side of January of the year 0. The method is Neri and Schneider's Euclidean affine
// functions: 32-bit multiplications and shifts, with no table and no branch.

// Years start in March here, which puts the leap day last, and count from so long ago that nothing
// is negative.
constexpr u32 kCyclesBefore = 3670, kCycleDays = 146097;
constexpr u32 kYearsBefore = 400 * kCyclesBefore;
constexpr u32 kDaysBefore = kCycleDays * kCyclesBefore + 719468;

struct MarchDate {
  u32 year;
  u32 month;  // 3 to 14
  u32 day;    // from 0
};

DS_FN MarchDate march_date(i32 days) {
  const u32 quarters = 4 * (u32(days) + kDaysBefore) + 3;
  const u32 in_century = quarters % kCycleDays | 3;
  const u32 month_and_day = 2141 * (in_century % 1461 / 4) + 197913;
  return {100 * (quarters / kCycleDays) + in_century / 1461, month_and_day >> 16,
          (month_and_day & 0xffff) / 2141};
}

DS_FN i32 year_of(i32 days) {
  const MarchDate date = march_date(days);
  return i32(date.year - kYearsBefore + (date.month > 12));
}

DS_FN i32 month_of(i32 days) {
  const u32 month = march_date(days).month;
  return i32(month - 12 * (month > 12));
}

DS_FN i32 day_of(i32 days) { return i32(march_date(days).day + 1); }

DS_FN i32 months_of(i32 days) {
  const MarchDate date = march_date(days);
  return i32(12 * (date.year - kYearsBefore) + date.month - 1);
}

DS_FN i32 first_day(i32 months) {
  const u32 since_march = u32(months) + 12 * kYearsBefore - 2;
  const u32 year = since_march / 12, month = since_march % 12 + 3, century = year / 100;
  return i32(1461 * year / 4 - century + century / 4 + (979 * month - 2919) / 32 - kDaysBefore);
}
