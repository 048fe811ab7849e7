package sparse

// sortBlobs orders blobs by From and then To, and keeps the order of equals. It
// may overwrite its argument. It is a radix sort, so that an exchange takes linear
// time, and it skips the bytes in which all keys agree.
func sortBlobs[T any](blobs []Blob[T]) []Blob[T] {
	var varies [2]uint64
	sorted := true
	for i := 1; i < len(blobs); i++ {
		a, b := &blobs[i-1], &blobs[i]
		varies[0] |= a.To ^ b.To
		varies[1] |= a.From ^ b.From
		sorted = sorted && (a.From < b.From || a.From == b.From && a.To <= b.To)
	}
	if sorted {
		return blobs
	}
	spare := make([]Blob[T], len(blobs))
	for word, mask := range varies {
		for shift := 0; shift < 64; shift += 8 {
			if byte(mask>>shift) != 0 {
				scatter(spare, blobs, word, shift)
				blobs, spare = spare, blobs
			}
		}
	}
	return blobs
}

// scatter copies src to dst, in the order of one byte of To (word 0) or From (word 1).
func scatter[T any](dst, src []Blob[T], word, shift int) {
	digit := func(i int) byte { return byte([2]uint64{src[i].To, src[i].From}[word] >> shift) }
	var next [256]int
	for i := range src {
		next[digit(i)]++
	}
	start := 0
	for d, count := range next {
		next[d], start = start, start+count
	}
	for i := range src {
		d := digit(i)
		dst[next[d]] = src[i]
		next[d]++
	}
}
