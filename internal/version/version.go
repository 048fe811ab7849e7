// Package version tells which golci a command was built from.
package version

import (
	"runtime"
	"runtime/debug"
)

// String returns the main module's version, the Go release and the platform,
// as in "v1.2.0 go1.26.0 linux/amd64". A build that records no version, such
// as that of "go run", is "(devel)".
func String() string {
	module := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		module = info.Main.Version
	}
	return module + " " + runtime.Version() + " " + runtime.GOOS + "/" + runtime.GOARCH
}
