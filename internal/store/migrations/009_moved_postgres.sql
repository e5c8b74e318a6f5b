-- Digests of what was moved here from a data folder, so that another move brings back nothing that has ended since.
CREATE TABLE moved (item TEXT PRIMARY KEY);
