package shm

func (p *peer) Revoked() bool { return p.in.header == nil || p.in.header.revoked.Load() != 0 }
