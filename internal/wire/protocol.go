package wire

import "slices"

// Revisions of MCP. They are dates, so they compare as strings.
const (
	Revision20241105 = "2024-11-05"
	Revision20250326 = "2025-03-26"
	Revision20250618 = "2025-06-18"
	LatestLegacy     = "2025-11-25"
	Modern           = "2026-07-28"
)

// Revisions lists those that Patchbay speaks, newest to oldest.
var Revisions = []string{Modern, LatestLegacy, Revision20250618, Revision20250326, Revision20241105}

// IsLegacy reports whether version is a known revision with a handshake.
func IsLegacy(version string) bool { return slices.Contains(Revisions[1:], version) }

// Requests from hosts.
const (
	Initialize   = "initialize"
	Discover     = "server/discover"
	Ping         = "ping"
	CallTool     = "tools/call"
	GetPrompt    = "prompts/get"
	ReadResource = "resources/read"
	Complete     = "completion/complete"
	Subscribe    = "resources/subscribe"
	Unsubscribe  = "resources/unsubscribe"
	Listen       = "subscriptions/listen"
	SetLevel     = "logging/setLevel"
	GetTask      = "tasks/get"
	TaskResult   = "tasks/result"
	UpdateTask   = "tasks/update"
	CancelTask   = "tasks/cancel"
	ListTasks    = "tasks/list"
)

// Questions from servers.
const (
	Elicit    = "elicitation/create"
	Sample    = "sampling/createMessage"
	ListRoots = "roots/list"
)

// Notifications.
const (
	Initialized         = "notifications/initialized"
	Cancelled           = "notifications/cancelled"
	Progress            = "notifications/progress"
	Log                 = "notifications/message"
	ResourceUpdated     = "notifications/resources/updated"
	RootsChanged        = "notifications/roots/list_changed"
	Acknowledged        = "notifications/subscriptions/acknowledged"
	ElicitationComplete = "notifications/elicitation/complete"
	LegacyTaskStatus    = "notifications/tasks/status"
	TaskStatus          = "notifications/tasks"
)

// Keys of _meta and of extensions.
const (
	MetaVersion      = "io.modelcontextprotocol/protocolVersion"
	MetaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaClient       = "io.modelcontextprotocol/clientInfo"
	MetaLogLevel     = "io.modelcontextprotocol/logLevel"
	MetaServer       = "io.modelcontextprotocol/serverInfo"
	MetaSubscription = "io.modelcontextprotocol/subscriptionId"
	MetaRelatedTask  = "io.modelcontextprotocol/related-task"
	TasksExtension   = "io.modelcontextprotocol/tasks"
	AppsExtension    = "io.modelcontextprotocol/ui"
)

// HTTP headers, in net/http's canonical spelling.
const (
	HeaderVersion   = "Mcp-Protocol-Version"
	HeaderSession   = "Mcp-Session-Id"
	HeaderMethod    = "Mcp-Method"
	HeaderName      = "Mcp-Name"
	HeaderParam     = "Mcp-Param-"
	HeaderLastEvent = "Last-Event-Id"
)

// NameMember returns the member of a method's params that names its target, or "".
func NameMember(method string) string {
	switch method {
	case CallTool, GetPrompt:
		return "name"
	case ReadResource:
		return "uri"
	case GetTask, TaskResult, UpdateTask, CancelTask:
		return "taskId"
	}
	return ""
}

// HasRounds reports whether a method may be answered with input_required.
func HasRounds(method string) bool {
	return method == CallTool || method == GetPrompt || method == ReadResource
}

// NeedsInput reports whether a result is input_required.
func NeedsInput(result Object) bool { return result.Get("resultType").Text() == "input_required" }

// WithoutModernMembers removes from a result what the modern era adds to each.
func WithoutModernMembers(result Object) Object {
	if result.Get("resultType") == "" {
		return result
	}
	return result.Without("resultType", "ttlMs", "cacheScope").Edit(func(meta JSON) JSON {
		if meta.Get(MetaServer) == "" {
			return meta
		}
		return meta.Object().Without(MetaServer).Filled()
	}, "_meta")
}

// CreatedTask returns the task that a tool's result announces, in either era's form, or nil.
func CreatedTask(result Object) Object {
	if result.Get("resultType").Text() == "task" {
		return result
	}
	if task := result.Get("task"); task.Get("taskId").IsString() && task.Get("status").IsString() {
		return task.Object()
	}
	return nil
}

// Level is a log level. Higher is more severe, and zero means that none was chosen.
type Level int

var levelNames = []string{"", "debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// Info is the level that servers commonly log at until they are told another.
const Info Level = 2

// ParseLevel returns zero for anything but a level's name.
func ParseLevel(name JSON) Level { return Level(slices.Index(levelNames[1:], name.Text()) + 1) }

// JSON returns the level's name, which is absent for zero.
func (l Level) JSON() JSON {
	if l == 0 {
		return ""
	}
	return Quote(levelNames[l])
}

// HeaderStandIn is our own. It tells apart hosts of one user that have no session.
const HeaderStandIn = "Patchbay-Session"
