package view

// Copy is the built-in copy into room enough, without a call for the commonest
// lengths. The two must not overlap.
func Copy(dst, src []byte) {
	if n := len(src); n >= 8 && n <= 16 {
		*(*[8]byte)(dst) = [8]byte(src)
		*(*[8]byte)(dst[n-8:]) = [8]byte(src[n-8:])
	} else if n > 0 {
		copy(dst, src)
	}
}
