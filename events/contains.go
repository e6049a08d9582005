package events

// Contains reports whether have holds every key of want with an equal value, at any depth.
func Contains(have, want map[string]any) bool {
	for key, wanted := range want {
		found, present := have[key]
		inner, isObject := found.(map[string]any)
		part, wantsObject := wanted.(map[string]any)
		if isObject && wantsObject {
			if !Contains(inner, part) {
				return false
			}
		} else if !present || !Equal(found, wanted) {
			return false
		}
	}
	return true
}
