package bench

import (
	"os"

	"github.com/spf13/pflag"

	"github.com/golci/golci/bench/internal/report"
)

// output prints results as its flags say.
type output struct {
	format   report.Format
	twinLine bool

	console *report.Console
	printed int
}

func (o *output) addFlags(flags *pflag.FlagSet) {
	format, names := choiceFlag(&o.format, "table", report.Formats)
	flags.Var(format, "format", "how to print results: "+names)
	flags.BoolVar(&o.twinLine, "json", false, "print only the MPI twin's JSON line; --format json adds the other fields")
}

// open starts the progress bar. The caller calls close.
func (o *output) open(results int) {
	if o.twinLine {
		o.format = report.TwinLine
	}
	o.console = report.NewConsole(os.Stdout, os.Stderr, results)
}

func (o *output) print(r report.Result) error {
	defer o.console.Advance(1)
	o.printed++
	return o.console.Print(o.format(r, o.printed == 1))
}

func (o *output) close() { o.console.Close() }
