package membar

// Loads orders earlier loads before later ones, as this processor always does.
func Loads() {}
