package status

// Members is the cluster as one node sees it, as GET /v1/members gives it.
type Members struct {
	Node    string   `json:"node"`
	Members []Member `json:"members"`
	// Problems are those of Node.
	Problems []string `json:"problems,omitempty"`
}

// Member is one live node.
type Member struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// HTTP is the URL at which it serves clients, if it has one to give.
	HTTP         string   `json:"http"`
	ServerGroups []string `json:"server_groups"`
	HostData     bool     `json:"host_data"`
	// Roles gives, for each group that the member is eligible for, active, standby, spare or unable.
	Roles map[string]string `json:"roles"`
	// ConfigMismatch is set if its groups are not defined as on the node that answers.
	ConfigMismatch bool `json:"config_mismatch"`
}
