package console

// Servers is what the overview and the catalog need.
type Servers struct{}

func (c *Console) serverRoutes() {}
