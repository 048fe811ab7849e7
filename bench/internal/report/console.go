package report

import (
	"io"
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Console prints rows as they finish, above a progress bar if its standard error
// is a terminal. The bar is drawn only between measurements.
type Console struct {
	out io.Writer
	bar *progressbar.ProgressBar
}

// NewConsole returns a console for that many steps.
func NewConsole(stdout, stderr io.Writer, steps int) *Console {
	if file, ok := stderr.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		stderr = io.Discard
	}
	return &Console{out: stdout, bar: progressbar.NewOptions(steps,
		progressbar.OptionSetWriter(stderr), progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(false), progressbar.OptionClearOnFinish())}
}

// Print writes whole lines. The bar comes back with the next Advance.
func (c *Console) Print(text string) error {
	c.Close()
	_, err := io.WriteString(c.out, text)
	return err
}

// Advance counts steps as done. A bar that cannot be drawn is no loss.
func (c *Console) Advance(steps int) { _ = c.bar.Add(steps) }

// Close takes the bar away.
func (c *Console) Close() { _ = c.bar.Clear() }
