package main

import (
	"testing"

	"github.com/golci/golci/examples/internal/exampletest"
)

func TestTable(t *testing.T) { exampletest.Run(t, run, 1, 3) }
