package runtime

import "github.com/golci/golci/internal/region"

// Regions returns the table in which to allocate or register a region.
func (rt *Runtime) Regions() (*region.Table, error) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if rt.closed {
		return nil, errClosed
	}
	return &rt.regions, nil
}

// CloseRegion returns when no device will touch r again, and frees it. It works
// after Close too.
func (rt *Runtime) CloseRegion(r *region.Region) error {
	if !rt.regions.Remove(r) {
		return nil
	}
	for _, d := range rt.Devices() {
		d.Quiesce()
	}
	return r.Free()
}
