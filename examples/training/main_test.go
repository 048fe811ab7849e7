package main

import (
	"testing"

	"github.com/golci/golci/examples/internal/exampletest"
)

func TestTraining(t *testing.T) { exampletest.Run(t, run, 3) }
