package split

// ErrGoexit lets a test recognise an arm that has called runtime.Goexit.
var ErrGoexit = errGoexit
