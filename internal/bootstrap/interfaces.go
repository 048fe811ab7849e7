package bootstrap

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/golci/golci/internal/fault"
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// maxOffered bounds each list in an offer, so that it fits one message.
const maxOffered = 32

// bridgePrefixes start the names of interfaces that lead to a host's own
// containers and virtual machines, and seldom to another host.
var bridgePrefixes = []string{"docker", "br-", "virbr", "podman", "cni", "lxcbr", "lxdbr", "kube-"}

// localAddress is an address of an interface that is up.
type localAddress struct {
	addr    netip.Addr
	name    string
	carrier bool
}

// localAddresses lists this host's addresses, IPv4 first. It leaves out IPv6's
// link-local ones, which mean nothing without the dialler's own zone.
func localAddresses() ([]localAddress, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var list []localAddress
	for _, face := range interfaces {
		if face.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, err := face.Addrs()
		if err != nil {
			return nil, err
		}
		for _, a := range addrs {
			prefix, err := netip.ParsePrefix(a.String())
			if addr := prefix.Addr(); err == nil && (addr.Is4() || !addr.IsLinkLocalUnicast()) {
				list = append(list, localAddress{addr, face.Name, face.Flags&net.FlagRunning != 0})
			}
		}
	}
	return preferring(list, func(a localAddress) bool { return a.addr.Is4() }), nil
}

// ownAddresses is localAddresses for callers that need only a hint.
func ownAddresses() []netip.Addr {
	list, _ := localAddresses()
	addrs := make([]netip.Addr, len(list))
	for i, a := range list {
		addrs[i] = a.addr
	}
	return addrs
}

// interfaceChoice is the address that LCI_INTERFACE picks, if it is set.
type interfaceChoice struct{ addr netip.Addr }

func parseInterface(setting string) (interfaceChoice, error) {
	if setting = strings.TrimSpace(setting); setting == "" {
		return interfaceChoice{}, nil
	}
	list, err := localAddresses()
	if err != nil {
		return interfaceChoice{}, fmt.Errorf("LCI_INTERFACE: %w", err)
	}
	return chooseInterface(setting, list)
}

func chooseInterface(setting string, list []localAddress) (interfaceChoice, error) {
	prefix, err := netip.ParsePrefix(strings.ReplaceAll(setting, " ", ""))
	if err != nil && strings.Contains(setting, "/") {
		return interfaceChoice{}, fault.Invalidf("LCI_INTERFACE=%q is neither a name, such as eth0, nor a CIDR prefix, such as 10.1.0.0/16", setting)
	}
	var have []string
	for _, a := range list {
		if a.name == setting || prefix.Contains(a.addr) {
			return interfaceChoice{a.addr}, nil
		}
		have = append(have, a.name+" "+a.addr.String())
	}
	return interfaceChoice{}, fault.Invalidf("LCI_INTERFACE=%q matches no interface that is up and has an address; this host has %s",
		setting, strings.Join(have, ", "))
}

// offer returns where this rank can listen for other hosts.
func (c interfaceChoice) offer() (offer, error) {
	if c.addr.IsLoopback() {
		return offer{}, fault.Invalidf("LCI_INTERFACE picks the loopback address %v, but the job spans several hosts", c.addr)
	}
	if c.addr.IsValid() {
		return offer{Listen: c.addr, Addrs: []netip.Addr{c.addr}}, nil
	}
	list, err := localAddresses()
	if err != nil {
		return offer{}, err
	}
	o := offer{Listen: netip.IPv4Unspecified()}
	for _, a := range list {
		into := &o.Addrs
		if !a.carrier || slices.ContainsFunc(bridgePrefixes, func(p string) bool { return strings.HasPrefix(a.name, p) }) {
			into = &o.Bridges
		}
		if a.addr.IsLoopback() || len(*into) == maxOffered {
			continue
		}
		*into = append(*into, a.addr)
		if a.addr.Is6() {
			o.Listen = netip.IPv6Unspecified() // which takes IPv4 too
		}
	}
	if len(o.Addrs)+len(o.Bridges) == 0 {
		return offer{}, errors.New("the job spans several hosts or network namespaces, and this one has no address but loopback")
	}
	return o, nil
}

// preferring returns list with its preferred items first, otherwise in order.
func preferring[T any](list []T, preferred func(T) bool) []T {
	var first, rest []T
	for _, item := range list {
		if preferred(item) {
			first = append(first, item)
		} else {
			rest = append(rest, item)
		}
	}
	return append(first, rest...)
}
