package matching

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/golci/golci/internal/op"
)

// entry is a message or a receive in the model, which searches lists.
type entry struct {
	key   Key
	id    int
	place *Receive[int]
}

func fits(message, pattern Key) bool {
	return message.Space == pattern.Space && (pattern.Rank == op.AnyRank || pattern.Rank == message.Rank) &&
		(pattern.Tag == op.AnyTag || pattern.Tag == message.Tag)
}

// keys draws from few keys or many, with wildcards or without, as its seed has it.
type keys struct {
	*rand.Rand
	tags, wild int
}

func newKeys(seed uint64) keys {
	return keys{rand.New(rand.NewPCG(seed, 0)), []int{2, 20, 300}[seed%3], []int{0, 1, 8}[seed/3%3]}
}

func (k keys) message() Key {
	return Key{uint64(k.IntN(2)), k.IntN(3), k.IntN(k.tags) << (k.IntN(2) * 40)}
}

func (k keys) pattern() Key {
	p := k.message()
	if k.IntN(16) < k.wild {
		p.Rank = op.AnyRank
	}
	if k.IntN(16) < k.wild {
		p.Tag = op.AnyTag
	}
	return p
}

// adding has the depth swell and then shrink to nothing, again and again.
func (k keys) adding(step int) bool { return k.IntN(10) < []int{8, 1}[step/300%2] }

const seeds, steps = 90, 1500

func TestReceivesAgainstModel(t *testing.T) {
	for seed := range uint64(seeds) {
		var rs Receives[int]
		var model []entry
		draw := newKeys(seed)
		for step := range steps {
			switch {
			case draw.adding(step):
				e := entry{draw.pattern(), step, new(Receive[int])}
				rs.Post(e.place, e.key, e.id)
				model = append(model, e)
			case len(model) > 0 && draw.IntN(2) == 0:
				i := draw.IntN(len(model))
				rs.Remove(model[i].place)
				model = slices.Delete(model, i, i+1)
			default:
				key := draw.message()
				i := slices.IndexFunc(model, func(e entry) bool { return fits(key, e.key) })
				if id, ok := rs.Take(key); ok != (i >= 0) || ok && id != model[i].id {
					t.Fatalf("seed %d, step %d: %v took %d, %v; want entry %d of %v", seed, step, key, id, ok, i, model)
				}
				if i >= 0 {
					model = slices.Delete(model, i, i+1)
				}
			}
			if rs.Len() != len(model) {
				t.Fatalf("seed %d, step %d: %d receives, want %d", seed, step, rs.Len(), len(model))
			}
		}
	}
}

func TestMessagesAgainstModel(t *testing.T) {
	for seed := range uint64(seeds) {
		var ms Messages[int]
		var model []entry
		draw := newKeys(seed)
		for step := range steps {
			switch {
			case draw.adding(step):
				e := entry{key: draw.message(), id: step}
				ms.Hold(e.key).Value = e.id
				model = append(model, e)
			case draw.IntN(30) == 0:
				doomed := func(id int) bool { return id%3 == step%3 || step%5 == 0 }
				for m := range ms.All() {
					if doomed(m.Value) {
						ms.Remove(m)
					}
				}
				model = slices.DeleteFunc(model, func(e entry) bool { return doomed(e.id) })
			default:
				pattern := draw.pattern()
				m, i := ms.Find(pattern), slices.IndexFunc(model, func(e entry) bool { return fits(e.key, pattern) })
				if (m != nil) != (i >= 0) || m != nil && (m.Value != model[i].id || m.Key() != model[i].key) {
					t.Fatalf("seed %d, step %d: %v found %v; want entry %d of %v", seed, step, pattern, m, i, model)
				}
				if m != nil {
					ms.Remove(m)
					model = slices.Delete(model, i, i+1)
				}
			}
			if key := draw.message(); ms.Len() != len(model) || step%20 == 0 && !lists(&ms, model, key) {
				t.Fatalf("seed %d, step %d: the messages, or those under %v, are not those of %v", seed, step, key, model)
			}
		}
	}
}

// lists reports whether All and Under agree with the model.
func lists(ms *Messages[int], model []entry, key Key) bool {
	same := func(m *Message[int], e entry) bool { return m.Value == e.id }
	under := slices.DeleteFunc(slices.Clone(model), func(e entry) bool { return e.key != key })
	return slices.EqualFunc(slices.Collect(ms.All()), model, same) && slices.EqualFunc(slices.Collect(ms.Under(key)), under, same)
}

var shapeNames = [shapes]string{"exact", "anyRank", "anyTag", "anyBoth"}

// A pair matches one message with one receive of that shape, behind depth others
// that do not fit.
type pair func(depth int, s shape) func() bool

func bystander(i int) Key { return Key{Space: 2, Rank: i % 7, Tag: i} }

func postedFirst(depth int, s shape) func() bool {
	rs, key, place := new(Receives[int]), Key{Rank: 1, Tag: 5}, new(Receive[int])
	for i := range depth {
		rs.Post(new(Receive[int]), bystander(i).pattern(s), 0)
	}
	return func() bool {
		rs.Post(place, key.pattern(s), 1)
		v, _ := rs.Take(key)
		return v == 1
	}
}

func arrivedFirst(depth int, s shape) func() bool {
	ms, key := new(Messages[int]), Key{Rank: 1, Tag: 5}
	for i := range depth {
		ms.Hold(bystander(i))
	}
	return func() bool {
		held := ms.Hold(key)
		found := ms.Find(key.pattern(s))
		ms.Remove(held)
		return found == held
	}
}

func TestMatchingAllocatesNothing(t *testing.T) {
	for s := range shapes {
		for _, p := range []pair{postedFirst, arrivedFirst} {
			match := p(1000, s)
			if n := testing.AllocsPerRun(100, func() { match() }); n != 0 || !match() {
				t.Errorf("%s: %v allocations, or no match", shapeNames[s], n)
			}
		}
	}
}

// Tags in strides, as programs that pack fields into them have, must not share buckets.
func TestChainsStayShort(t *testing.T) {
	for shift := 0; shift <= 48; shift += 4 {
		var ms Messages[int]
		for i := range 1 << 13 {
			ms.Hold(Key{Rank: i % 4, Tag: i / 4 << shift})
		}
		for _, n := range ms.table.buckets {
			length := 0
			for ; n != nil; n = n.chain {
				length++
			}
			if length > 16 {
				t.Fatalf("tags in steps of 1<<%d: a chain of %d keys", shift, length)
			}
		}
	}
}

func BenchmarkPostedFirst(b *testing.B)  { atDepths(b, postedFirst) }
func BenchmarkArrivedFirst(b *testing.B) { atDepths(b, arrivedFirst) }

func atDepths(b *testing.B, p pair) {
	for s := range shapes {
		for _, depth := range []int{1, 1000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", shapeNames[s], depth), func(b *testing.B) {
				match := p(depth, s)
				match() // the first wildcard indexes what is held
				for b.Loop() {
					if !match() {
						b.Fatal("no match")
					}
				}
			})
		}
	}
}
