// What the test GPU exports beside the driver's calls. See docs/simulator.md.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// Replaces the planned failures with `spec`, written as for GPUSIM_FAIL (null or empty for none),
// zeroes the use counts, lowers the peak to what is allocated now, and clears every sticky fault.
// Returns 0, or 1 for a malformed spec.
int gpusimReset(const char* spec);

// The JSON object of GPUSIM_SUMMARY. The text lasts until this thread calls again.
const char* gpusimSummary(void);

#ifdef __cplusplus
}
#endif
