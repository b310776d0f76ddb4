package source

import "math/bits"

// listTree numbers lists, so that equal ones are found without their text. A node is its parent's list and one more
// element. Node 0 is the empty list.
type listTree struct {
	nodes []listNode
	// slots holds the nodes but the first, and is probed linearly.
	slots []uint32
}

type listNode struct {
	parent, element uint32
	// entry is the caller's.
	entry uint32
}

func (t *listTree) reset() {
	const leastSlots = 1 << 10
	t.nodes = append(t.nodes[:0], listNode{})
	t.slots = make([]uint32, max(len(t.slots), leastSlots))
}

// child returns the node of a list with a further element.
func (t *listTree) child(parent, element uint32) uint32 {
	at := t.find(parent, element)
	if t.slots[at] != 0 {
		return t.slots[at]
	}
	node := uint32(len(t.nodes))
	if t.slots[at], t.nodes = node, append(t.nodes, listNode{parent: parent, element: element}); 4*len(t.nodes) > len(t.slots) {
		t.slots = make([]uint32, 2*len(t.slots))
		for i, n := range t.nodes[1:] {
			t.slots[t.find(n.parent, n.element)] = uint32(i + 1)
		}
	}
	return node
}

func (t *listTree) find(parent, element uint32) int {
	mask := len(t.slots) - 1
	for at := int((uint64(parent)<<32 | uint64(element)) * 0x9e3779b97f4a7c15 >> bits.LeadingZeros64(uint64(mask))); ; at = (at + 1) & mask {
		if n := &t.nodes[t.slots[at]]; t.slots[at] == 0 || n.parent == parent && n.element == element {
			return at
		}
	}
}

// path appends a node's elements, the last first.
func (t *listTree) path(elements []uint32, node uint32) []uint32 {
	for ; node != 0; node = t.nodes[node].parent {
		elements = append(elements, t.nodes[node].element)
	}
	return elements
}
