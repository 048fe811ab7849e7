package main

import (
	"testing"

	"github.com/golci/golci/examples/internal/exampletest"
)

func TestDevices(t *testing.T) { exampletest.Run(t, run, 2) }
