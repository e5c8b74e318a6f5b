package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// A task lives on the replica whose connection made it, while the host that asks about it may have
// its session on another. So a Cluster is a wire.Source that takes what concerns a task to its home.

// List is this replica's own.
func (c *Cluster) List(ctx context.Context, caller *wire.Caller, kind wire.Kind, freshness wire.Freshness) (*wire.Listing, error) {
	return c.Source.List(ctx, caller, kind, freshness)
}

// Tell concerns this replica alone.
func (c *Cluster) Tell(caller *wire.Caller, n wire.Notification) { c.Source.Tell(caller, n) }

// Handle runs a call about a task on that task's replica, and any other here.
func (c *Cluster) Handle(ctx context.Context, call *wire.Call) (wire.Object, error) {
	switch {
	case call.Round.Abandoned != nil:
	case call.Method == wire.ListTasks:
		return c.listTasks(ctx, call)
	case wire.NameMember(call.Method) == "taskId":
		if home := c.TaskHome(call.Caller, call.Params.Get("taskId").Text()); home != "" && home != c.Self() {
			result, err := c.callAt(ctx, home, call)
			if _, gone := errors.AsType[unreached](err); !gone {
				return result, err
			}
			call.Round.Abandoned = wire.Errorf(wire.InvalidParams, "unknown task: the replica that held it has stopped or cannot be reached; call the tool again")
		}
	}
	return c.Source.Handle(ctx, call)
}

// listTasks goes through the replicas in order. A cursor is a task's id, and so says where to go on.
func (c *Cluster) listTasks(ctx context.Context, call *wire.Call) (wire.Object, error) {
	homes := []string{c.Self()}
	for _, member := range c.Members() {
		homes = append(homes, homeOf(member))
	}
	homes = slices.Compact(slices.Sorted(slices.Values(homes)))
	if cursor := call.Params.Get("cursor"); cursor.Given() {
		start := slices.Index(homes, c.TaskHome(call.Caller, cursor.Text()))
		if start < 0 {
			return c.Source.Handle(ctx, call) // which refuses it
		}
		homes = homes[start:]
	}
	var tasks []wire.JSON
	var page wire.Object
	for _, home := range homes {
		part, err := *call, error(nil)
		if part.ID = wire.NewID(); home == c.Self() {
			page, err = c.Source.Handle(ctx, &part)
		} else {
			page, err = c.callAt(ctx, home, &part)
		}
		if _, gone := errors.AsType[unreached](err); err != nil && !gone {
			return nil, err
		}
		if tasks = append(tasks, page.Get("tasks").Elements()...); page.Get("nextCursor").Given() {
			break
		}
		call.Params = call.Params.Without("cursor")
	}
	return wire.Fields(wire.Field("tasks", wire.Array(tasks...)), wire.Field("nextCursor", page.Get("nextCursor"))), nil
}

// Watch follows each task on its replica, and all else here.
func (c *Cluster) Watch(ctx context.Context, caller *wire.Caller, filter wire.Filter, notify func(wire.Notification)) error {
	tasks, elsewhere := filter.Tasks, map[string][]string{}
	filter.Tasks = nil
	for _, task := range tasks {
		if home := c.TaskHome(caller, task.ID); home == "" || home == c.Self() {
			filter.Tasks = append(filter.Tasks, task)
		} else {
			elsewhere[home] = append(elsewhere[home], task.ID)
		}
	}
	err := c.Source.Watch(ctx, caller, filter, notify)
	missed, partly := errors.AsType[*wire.Unwatched](err)
	if err != nil && !partly {
		return err
	} else if err == nil {
		missed = &wire.Unwatched{Cause: errors.New("the task is unknown to its replica, or that has stopped")}
	}
	for home, ids := range elsewhere {
		missed.Names = append(missed.Names, c.watchAt(ctx, home, caller, ids, notify)...)
	}
	if len(missed.Names) > 0 {
		return missed
	}
	return nil
}
