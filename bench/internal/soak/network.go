package soak

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// network is two hosts and the switch between them, each a network namespace,
// so that the machine's own network is never touched.
type network struct {
	name string   // the switch's namespace
	made []string // the namespaces to remove
}

func newNetwork() (*network, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("only root can make them")
	}
	n := &network{name: "soak-" + strings.ToLower(rand.Text()[:8])}
	if err := n.build(); err != nil {
		return nil, errors.Join(err, n.remove())
	}
	return n, nil
}

func (n *network) build() error {
	for _, name := range []string{n.name, n.host(0), n.host(1)} {
		if err := ip("netns add %s", name); err != nil {
			return err
		}
		n.made = append(n.made, name)
	}
	err := ip("-n %s link add switch up type bridge", n.name)
	for host := 0; host < 2 && err == nil; host++ {
		err = errors.Join(
			ip("-n %s link add eth0 up type veth peer name port%d netns %s", n.host(host), host, n.name),
			ip("-n %s address add %s/24 dev eth0", n.host(host), n.address(host)),
			ip("-n %s link set lo up", n.host(host)),
			n.plug(host))
	}
	return err
}

func (n *network) host(i int) string    { return fmt.Sprintf("%s-%d", n.name, i) }
func (n *network) address(i int) string { return fmt.Sprintf("10.78.0.%d", i+1) }

func (n *network) plug(host int) error {
	return ip("-n %s link set port%d master switch up", n.name, host)
}

// unplug drops a host's traffic silently: its own link stays up.
func (n *network) unplug(host int) error { return ip("-n %s link set port%d nomaster", n.name, host) }

func (n *network) remove() (err error) {
	for _, name := range n.made {
		err = errors.Join(err, ip("netns delete %s", name))
	}
	return err
}

func ip(format string, args ...any) error {
	command := fmt.Sprintf(format, args...)
	if out, err := exec.Command("ip", strings.Fields(command)...).CombinedOutput(); err != nil {
		return fmt.Errorf("ip %s: %w: %s", command, err, strings.TrimSpace(string(out)))
	}
	return nil
}
