package cloud

// Tag is one label on a resource.
type Tag struct{ Key, Value string }

// Tags are a resource's labels.
type Tags []Tag

// Get returns the value under key, or "".
func (t Tags) Get(key string) string {
	for _, tag := range t {
		if tag.Key == key {
			return tag.Value
		}
	}
	return ""
}
