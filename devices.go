package ducksplit

import "github.com/ducksplit/ducksplit/device/pool"

// Devices returns the engine's devices, for a lake's trickle.DeviceOptions to share. They close with the engine.
func (e *Engine) Devices() *pool.Pool { return e.devices }
