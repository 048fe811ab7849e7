package main

import (
	"testing"

	"github.com/golci/golci/examples/internal/exampletest"
)

func TestPingPong(t *testing.T) { exampletest.Run(t, run, 2, 3) }
