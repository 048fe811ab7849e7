package endpoint

// Credit is a sender's share of a receiver's memory budget, as one of the two
// sees it. Both spend the cost of each eager message; the receiver, having
// consumed messages, refunds their cost to both in batches. All the endpoints
// of a device draw on one Credit for each peer.
type Credit struct {
	share, left int
	consumed    int // by the receiver, and not yet refunded
}

// NewCredit returns a whole share of that many bytes.
func NewCredit(share int) Credit { return Credit{share: share, left: share} }

// Covers reports whether cost can be spent. If sparing, half the share must
// be left over.
func (c *Credit) Covers(cost int, sparing bool) bool {
	if sparing {
		cost += c.share >> 1
	}
	return cost <= c.left
}

// Spend takes cost from what is left.
func (c *Credit) Spend(cost int) { c.left -= cost }

// Consume notes that the receiver is done with a message, and reports whether a
// refund is due, as it is once an eighth of the share has gathered.
func (c *Credit) Consume(cost int) bool {
	c.consumed += cost
	return c.consumed > c.share>>3
}

// Release returns the refund for the receiver to send, and counts it as sent.
func (c *Credit) Release() (refund int) {
	refund, c.consumed = c.consumed, 0
	c.left += refund
	return refund
}

// Refund takes the receiver's refund, and reports false if it is more than was spent.
func (c *Credit) Refund(refund uint64) bool {
	if refund > uint64(c.share-c.left) {
		return false
	}
	c.left += int(refund)
	return true
}

// Held returns the cost of the messages that the receiver has yet to consume.
func (c *Credit) Held() int { return c.share - c.left - c.consumed }
