package protocol

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "example.com/parcels/gen/headrace/v1"
)

// A Step returns a report with no token, or an error to be retried. Its context ends if the task is taken away.
type Step func(context.Context, Inputs) (*pb.Report, error)

// Output is the report of a step that returns this value.
func Output(value any) (*pb.Report, error) {
	data, err := json.Marshal(value)
	return &pb.Report{Result: &pb.Report_Output{Output: data}}, err
}

// attempt runs a step, and always gives a report that can be sent. One that ended its stream would be
// sent again, and end every later one.
func attempt(ctx context.Context, step Step, in Inputs, limit uint64) (report *pb.Report) {
	defer func() {
		if cause := recover(); cause != nil {
			report = failure(fmt.Errorf("panic: %v", cause), string(debug.Stack()))
		}
	}()
	if step == nil {
		return failure(fmt.Errorf("this worker offers step %s and has no code for it", in.Task.Step), "")
	}
	report, err := step(ctx, in)
	if err != nil {
		return failure(err, "")
	}
	if report.GetResult() == nil {
		return failure(errors.New("the step gave no result"), "")
	}
	size := len(report.GetOutput()) + len(report.GetExit()) + len(report.GetRerun().GetState())
	if uint64(size) > limit {
		message := fmt.Sprintf("the step gave %d bytes, and the limit is %d; store them elsewhere", size, limit)
		tooLarge := &pb.Failure{Type: "LimitExceeded", Message: message}
		return &pb.Report{Result: &pb.Report_TerminalError{TerminalError: tooLarge}}
	}
	// This fails for text that is not UTF-8.
	if _, err := proto.Marshal(report); err != nil {
		return failure(err, "")
	}
	return report
}

func failure(err error, stack string) *pb.Report {
	message := strings.ToValidUTF8(fmt.Sprintf("%.4000s", err.Error()), "?")
	cause := &pb.Failure{Type: fmt.Sprintf("%T", err), Message: message, Traceback: stack}
	return &pb.Report{Result: &pb.Report_Error{Error: cause}}
}
