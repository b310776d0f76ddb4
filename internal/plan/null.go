package plan

// Null is the kind of a bare NULL, which no column has.
const Null Kind = "NULL"
