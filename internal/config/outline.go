package config

// Outline returns the names of the file's servers and profiles, or none if it cannot be parsed.
// It fills in no variable and reads no other file.
func Outline(options Options) (servers, profiles []string) {
	r, err := newReader(options)
	if err != nil {
		return nil, nil
	}
	r.readFields(r.root, r.rootFields(), r.readHostRootKey)
	for _, n := range r.serverNodes() {
		servers = append(servers, n.key)
	}
	if section := r.root.get("profiles"); section != nil {
		for _, n := range r.members(section) {
			profiles = append(profiles, n.key)
		}
	}
	return servers, profiles
}
