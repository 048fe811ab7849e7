package main

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
)

type (
	vector [4]int // x, y, z, t
	colour [3]complex128
	spinor [4]colour
	matrix [3]colour // by rows
)

// gamma holds the Dirac matrices in the DeGrand-Rossi basis. Each has one entry
// in a row: spin s of gamma psi is factor[s] times spin from[s] of psi.
var gamma = [4]struct {
	from   [4]int
	factor [4]complex128
}{
	{[4]int{3, 2, 1, 0}, [4]complex128{1i, 1i, -1i, -1i}},
	{[4]int{3, 2, 1, 0}, [4]complex128{-1, 1, 1, -1}},
	{[4]int{2, 3, 0, 1}, [4]complex128{1i, -1i, -1i, 1i}},
	{[4]int{2, 3, 0, 1}, [4]complex128{1, 1, 1, 1}},
}

// addHop adds weight (1 + sign gamma_mu) U phi to psi, with U's adjoint if back
// is set. The projection has rank 2, so only two spins are multiplied by U.
func (psi *spinor) addHop(weight, sign float64, mu int, u *matrix, back bool, phi *spinor) {
	g := &gamma[mu]
	for s := range 2 {
		partner := g.from[s]
		down, up := scale(sign, g.factor[s]), scale(sign, g.factor[partner])
		a := phi[s][0] + down*phi[partner][0]
		b := phi[s][1] + down*phi[partner][1]
		c := phi[s][2] + down*phi[partner][2]
		for i := range 3 {
			var z complex128
			if back {
				z = cmplx.Conj(u[0][i])*a + cmplx.Conj(u[1][i])*b + cmplx.Conj(u[2][i])*c
			} else {
				z = u[i][0]*a + u[i][1]*b + u[i][2]*c
			}
			z = scale(weight, z)
			psi[s][i] += z
			psi[partner][i] += up * z
		}
	}
}

func scale(a float64, z complex128) complex128 { return complex(a*real(z), a*imag(z)) }

// combine sets psi to a psi + b other.
func (psi *spinor) combine(a, b float64, other *spinor) {
	for s := range psi {
		for i := range psi[s] {
			psi[s][i] = scale(a, psi[s][i]) + scale(b, other[s][i])
		}
	}
}

func (psi *spinor) norm2() (sum float64) {
	for s := range psi {
		for _, z := range &psi[s] {
			sum += real(z)*real(z) + imag(z)*imag(z)
		}
	}
	return sum
}

// dot returns the inner product, which is linear in c.
func (c colour) dot(other colour) (sum complex128) {
	for i := range c {
		sum += c[i] * cmplx.Conj(other[i])
	}
	return sum
}

func (u matrix) rotate(psi spinor) (out spinor) {
	for s, c := range psi {
		for i, row := range u {
			out[s][i] = row[0]*c[0] + row[1]*c[1] + row[2]*c[2]
		}
	}
	return out
}

func (u matrix) timesAdjoint(v matrix) (out matrix) {
	for i := range u {
		for j := range v {
			out[i][j] = u[i].dot(v[j])
		}
	}
	return out
}

// randomUnitary orthonormalises a seeded random matrix. Its heavy diagonal keeps
// the rows far from dependent, and so the result unitary to rounding.
func randomUnitary(seed int) (u matrix) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	for i := range u {
		for j := range u[i] {
			u[i][j] = cmplx.Rect(1, 2*math.Pi*random.Float64())
		}
		u[i][i] *= 3
		for _, earlier := range u[:i] {
			along := u[i].dot(earlier)
			for j := range u[i] {
				u[i][j] -= along * earlier[j]
			}
		}
		length := cmplx.Sqrt(u[i].dot(u[i]))
		for j := range u[i] {
			u[i][j] /= length
		}
	}
	return u
}
