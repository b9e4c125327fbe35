package store

// Handle is the underlying type of ddbregistry.Registry. Users can pass one on, and only Onceward's packages
// can reach its methods, which are therefore free to change.
type Handle struct{ registry Registry }

// NewHandle wraps r.
func NewHandle(r Registry) *Handle { return &Handle{r} }

// RegistryOf returns what a handle wraps, or nil.
func RegistryOf[H ~struct{ registry Registry }](h *H) Registry {
	if h == nil {
		return nil
	}
	return Handle(*h).registry
}
