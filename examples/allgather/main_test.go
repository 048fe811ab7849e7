package main

import (
	"testing"

	"github.com/golci/golci/examples/internal/exampletest"
)

func TestAllGather(t *testing.T) { exampletest.Run(t, run, 1, 4) }
