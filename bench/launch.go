package bench

import (
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/golci/golci/internal/launcher"
)

// placement is the flags by which lcibench starts ranks itself.
type placement struct {
	ranks int // 0 if this process is a rank
	bind  bool
}

func (p *placement) addFlags(flags *pflag.FlagSet) {
	flags.VarP(countFlag(&p.ranks, 0, 0, launcher.MaxRanks), "ranks", "n", "start this many ranks on this host, instead of running under a launcher")
	flags.BoolVar(&p.bind, "bind", false, "with -n, pin each rank to its share of the CPUs")
}

// launchCommand is lcirun for this executable, and what child.Launch runs. The
// launcher takes over its process, so it needs one of its own.
func launchCommand() *cobra.Command {
	var p placement
	cmd := &cobra.Command{
		Use:    "launch -n N [--bind] -- ARG...",
		Hidden: true,
		Args:   cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			return exitCode(launcher.Run(launcher.Config{Ranks: max(p.ranks, 1), Bind: p.bind, Program: self, Args: args}))
		},
	}
	p.addFlags(cmd.Flags())
	return cmd
}
