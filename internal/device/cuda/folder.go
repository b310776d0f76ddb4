package cuda

import "github.com/ducksplit/ducksplit/internal/device/internal/cache"

// CacheFolder returns the private folder in which a back end with these options keeps what outlasts
// the process, or the empty string if there can be none.
func (o Options) CacheFolder() (string, error) { return cache.Folder(o.CacheDir) }
