package console

// Records is what the pages of the trail, approvals, pins and accounts need.
type Records struct{}

func (c *Console) recordRoutes() {}
