package main

import (
	"errors"
	"image"
	"image/color"
	"image/png"
	"math"
	"os"
)

// draw writes a PNG with a pixel for each cell: red at 1, white at 0, blue at -1.
func draw(path string, size [2]int, field []float64) error {
	picture := image.NewRGBA(image.Rect(0, 0, size[1], size[0]))
	for at, u := range field {
		pale := uint8(255 * (1 - min(math.Abs(u), 1)))
		shade := color.RGBA{R: 255, G: pale, B: pale, A: 255}
		if u < 0 {
			shade.R, shade.B = pale, 255
		}
		picture.SetRGBA(at%size[1], at/size[1], shade)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(png.Encode(file, picture), file.Close())
}
