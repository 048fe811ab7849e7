package bootstrap

import (
	"bytes"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/golci/golci/internal/bootstrap/pmi"
)

var ip = netip.MustParseAddr

func ips(text string) (addrs []netip.Addr) {
	for field := range strings.FieldsSeq(text) {
		addrs = append(addrs, ip(field))
	}
	return addrs
}

var sampleOffers = []offer{
	{Listen: ip("::"), Port: 1, Addrs: ips("192.168.0.1 10.0.0.1 10.9.9.9"), Bridges: ips("172.17.0.1")},
	{Listen: ip("::"), Addrs: ips("10.9.9.9 fd00::2 10.0.0.2"), Bridges: ips("172.18.0.1"), Source: ip("10.0.0.2"), Via: ip("10.0.0.1")},
	{Listen: ip("::"), Bridges: ips("172.17.0.1 10.0.0.3"), Source: ip("10.0.0.3"), Via: ip("10.0.0.1")},
}

func TestRoutes(t *testing.T) {
	for me, want := range []string{
		"[[127.0.0.1] [10.0.0.2 fd00::2] [10.0.0.3]]",
		"[[10.0.0.1 192.168.0.1] [127.0.0.1] [10.0.0.3]]",
	} {
		if got, err := routes(sampleOffers, []int{0, 1, 2}, me); err != nil || fmt.Sprint(got) != want {
			t.Errorf("rank %d has %v, %v; want %s", me, got, err, want)
		}
	}
	twin := offer{Listen: ip("::"), Addrs: ips("172.17.0.2")}
	if _, err := routes([]offer{twin, twin}, []int{0, 1}, 0); err == nil || !strings.Contains(err.Error(), "LCI_INTERFACE") {
		t.Errorf("two hosts with one address: %v", err)
	}
}

func TestChooseInterface(t *testing.T) {
	list := []localAddress{{addr: loopback, name: "lo"}, {addr: ip("10.1.2.3"), name: "ib0"}, {addr: ip("fd0a::3"), name: "ib0"}}
	for setting, want := range map[string]string{"ib0": "10.1.2.3", "10.1.9.9 / 16": "10.1.2.3", "FD0A::/16": "fd0a::3"} {
		if got, err := chooseInterface(setting, list); err != nil || got.addr != ip(want) {
			t.Errorf("%q picks %v, %v", setting, got.addr, err)
		}
	}
	if _, err := (interfaceChoice{loopback}).offer(); err == nil {
		t.Error("loopback is offered to other hosts")
	}
}

func TestOfferCutAtEveryByte(t *testing.T) {
	whole := sampleOffers[1].encode()
	for n := range whole {
		if _, err := parseOffers([][]byte{whole[:n]}); err == nil {
			t.Errorf("accepted %q", whole[:n])
		}
	}
	if got, err := parseOffers([][]byte{whole}); err != nil || !reflect.DeepEqual(got[0], sampleOffers[1]) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestInvitationFitsPMI(t *testing.T) {
	addrs := slices.Repeat(ips("fd00:1111:2222:3333:4444:5555:6666:7777"), 2*maxOffered)
	text := formatInvitation(65535, addrs)
	if port, got, err := parseInvitation(text); err != nil || port != 65535 || len(got) != 12 || len(text) > pmi.MaxValue {
		t.Errorf("%q reads as %d, %v, %v", text, port, got, err)
	}
	whole := formatInvitation(7, ips("10.0.0.1"))
	for n := range whole {
		if _, _, err := parseInvitation(whole[:n]); err == nil {
			t.Errorf("accepted %q", whole[:n])
		}
	}
}

func FuzzOffers(f *testing.F) {
	f.Add(sampleOffers[0].encode(), sampleOffers[1].encode())
	f.Fuzz(func(t *testing.T, a, b []byte) {
		offers, err := parseOffers([][]byte{a, b})
		if err != nil {
			return
		}
		all, _ := routes(offers, []int{0, 1}, 0)
		for _, addrs := range all {
			if len(addrs) == 0 || !addrs[0].IsValid() {
				t.Errorf("routes are %v", all)
			}
		}
	})
}

func FuzzInvitation(f *testing.F) {
	f.Add("7400,10.0.0.1,fd00::1")
	f.Fuzz(func(t *testing.T, text string) {
		if _, addrs, err := parseInvitation(text); err == nil && (len(addrs) == 0 || slices.Contains(addrs, netip.Addr{})) {
			t.Errorf("%q reads as %v", text, addrs)
		}
	})
}

func FuzzNumberHosts(f *testing.F) {
	f.Add([]byte("0 1 0 3 1"))
	f.Fuzz(func(t *testing.T, text []byte) {
		hosts, _ := numberHosts(bytes.Fields(text))
		highest := -1
		for _, host := range hosts {
			if host < 0 || host > highest+1 {
				t.Fatalf("hosts %v are not numbered in order", hosts)
			}
			highest = max(highest, host)
		}
	})
}
