package cpu

// host describes the machine.
type host struct {
	// name is the processor's, for people.
	name string
	// identity covers whatever decides the instructions that a native build may use. A home
	// folder, and so a cache, may be shared by unlike machines.
	identity string
	// memory is the number of bytes that this process could still take.
	memory int64
}
