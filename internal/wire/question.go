package wire

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"strconv"
)

// Question is a server's request to a host: sampling, elicitation or roots.
type Question struct {
	// ID names the question for the steps. It is not a JSON-RPC id.
	ID     string
	Method string
	Params Object
	// Carriers is set when the transport does not say which call is asking. It
	// holds the IDs of the candidates, which all belong to one session.
	Carriers []string
}

// Needs returns what a host must have declared to be asked q, or zero if q is no question that we know.
func (q Question) Needs() Capabilities {
	switch {
	case q.Method == Sample && (q.Params.Get("tools").Given() || q.Params.Get("toolChoice").Given()):
		return CanSample | CanSampleWithTools
	case q.Method == Sample:
		return CanSample
	case q.Method == Elicit && q.Params.Get("mode").Text() == "url":
		return CanElicitURL
	case q.Method == Elicit:
		return CanElicitForm
	case q.Method == ListRoots:
		return CanListRoots
	}
	return 0
}

// ParseQuestion reads an entry of inputRequests.
func ParseQuestion(entry JSON) Question {
	return Question{Method: entry.Get("method").Text(), Params: entry.Get("params").Object()}
}

// JSON returns the question as an entry of inputRequests.
func (q Question) JSON() JSON {
	return Fields(Field("method", Quote(q.Method)), Field("params", q.Params.JSON())).JSON()
}

// Asked returns Round.Asked for the round that follows an input_required result.
func Asked(result Object) map[string]string {
	asked := map[string]string{}
	for _, entry := range result.Get("inputRequests").Object() {
		asked[entry.Name] = entry.Value.Get("method").Text()
	}
	return asked
}

// Examiner sees a call's questions and answers. Its methods may run on any
// goroutine, and after the call has returned, so they must not touch the Call.
type Examiner interface {
	// Question may change a question on its way to the host, or refuse it.
	Question(Question) (Question, error)
	// Answer sees how a question ended: with the host's answer, or an error.
	// If it comes in a later round, q has only its ID and Method. An error
	// from Answer keeps the answer from the server.
	Answer(q Question, answer Object, err error) error
}

// Examine runs a call and shows e its questions, whichever way they travel:
// through Host.Ask, inside input_required, in a task, or in the error by which
// a legacy server asks for a visit to a URL. A task shows its open questions at
// every poll, under the same IDs.
func Examine(ctx context.Context, call *Call, e Examiner, next Handler) (Object, error) {
	if err := examineAnswers(call, e); err != nil {
		return nil, err
	}
	call.Host = examinedHost{call.Host, e}
	result, err := next.Handle(ctx, call)
	if err != nil {
		return nil, examineVisits(call, e, err)
	}
	if !NeedsInput(result) && call.Method != GetTask {
		return result, nil
	}
	return examineRequests(result, e, func(key string) string { return questionID(call, call.Round.Number, key) })
}

// examineRequests shows e each question in the inputRequests of a result or a task.
func examineRequests(holder Object, e Examiner, id func(key string) string) (Object, error) {
	requests := holder.Get("inputRequests").Object()
	if len(requests) == 0 {
		return holder, nil
	}
	for i, entry := range requests {
		q := ParseQuestion(entry.Value)
		q.ID = id(entry.Name)
		q, err := e.Question(q)
		if err != nil {
			return nil, err
		}
		requests[i].Value = entry.Value.Object().With("params", q.Params.JSON()).JSON()
	}
	return holder.With("inputRequests", requests.JSON()), nil
}

// ErrUnanswered is how a question ends when the next round has no answer to it.
var ErrUnanswered = errors.New("the host came back without an answer")

func examineAnswers(call *Call, e Examiner) error {
	if call.Method == UpdateTask {
		for _, answer := range call.Round.Answers {
			if err := e.Answer(Question{ID: questionID(call, 0, answer.Name)}, answer.Value.Object(), nil); err != nil {
				return err
			}
		}
	}
	if len(call.Round.Asked) == 0 {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(call.Round.Asked)) {
		answer := call.Round.Answers.Get(key).Object()
		var missing error
		if answer == nil {
			if missing = call.Round.Abandoned; missing == nil {
				missing = ErrUnanswered
			}
		}
		q := Question{ID: questionID(call, call.Round.Number-1, key), Method: call.Round.Asked[key]}
		if err := e.Answer(q, answer, missing); err != nil {
			return err
		}
	}
	return nil
}

func examineVisits(call *Call, e Examiner, err error) error {
	if Code(err) != URLRequired {
		return err
	}
	changed := *AsError(err)
	var refusal error
	changed.Data = changed.Data.Edit(func(params JSON) JSON {
		id := questionID(call, call.Round.Number, string(params))
		q, err := e.Question(Question{ID: id, Method: Elicit, Params: params.Object().With("mode", `"url"`)})
		if err != nil {
			refusal = err
			return params
		}
		return q.Params.JSON()
	}, "elicitations", "*")
	if refusal != nil {
		return refusal
	}
	return &changed
}

// questionID is the same when a question is asked and when it is answered, with no state kept between.
func questionID(call *Call, round int, key string) string {
	if call.Parent != "" {
		return TaskQuestionID(call.Parent, key)
	}
	return TaskQuestionID(call.ID+"/"+strconv.Itoa(round), key)
}

// TaskQuestionID names a question of the task that the call parent made.
func TaskQuestionID(parent, key string) string {
	sum := sha256.Sum256([]byte(parent + "/" + key))
	return hex.EncodeToString(sum[:12])
}

type examinedHost struct {
	Host
	examiner Examiner
}

func (h examinedHost) Ask(ctx context.Context, q Question) (Object, error) {
	q, err := h.examiner.Question(q)
	if err != nil {
		return nil, err
	}
	answer, err := h.Host.Ask(ctx, q)
	if refusal := h.examiner.Answer(q, answer, err); refusal != nil {
		return nil, refusal
	}
	return answer, err
}
