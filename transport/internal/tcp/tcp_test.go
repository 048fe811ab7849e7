package tcp

import (
	"testing"

	"github.com/golci/golci/transport/internal/carriertest"
)

func TestConformance(t *testing.T) { carriertest.Run(t, Open) }
