package membar

// Loads orders earlier loads before later ones.
func Loads()
