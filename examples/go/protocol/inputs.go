package protocol

import (
	"context"
	"encoding/json"
	"fmt"

	"example.com/parcels/calls"
	pb "example.com/parcels/gen/headrace/v1"
)

// Inputs is what a step reads. Whatever was left out of its task for its size is fetched when the step asks.
type Inputs struct {
	Task      *pb.Task
	scheduler pb.WorkerServiceClient
}

// Body decodes the event's body.
func (in Inputs) Body(ctx context.Context, into any) error {
	return in.read(ctx, in.Task.Event.Body, &pb.GetInputRequest{ExecutionId: in.Task.ExecutionId}, into)
}

// Output decodes the output of an earlier step.
func (in Inputs) Output(ctx context.Context, step string, into any) error {
	owner := in.Task.ExecutionId
	// An undo step sees the outputs of the execution that ended.
	if in.Task.Ending != nil {
		owner = in.Task.Ending.ExecutionId
	}
	for _, output := range in.Task.Outputs {
		if output.Step == step {
			return in.read(ctx, output.Data, &pb.GetInputRequest{ExecutionId: owner, Task: output.Task}, into)
		}
	}
	return fmt.Errorf("step %s has no output before %s", step, in.Task.Step)
}

// Resumed decodes the body of the call that resumed the step.
func (in Inputs) Resumed(ctx context.Context, into any) error {
	resumed := in.Task.Resumed
	if resumed == nil {
		return fmt.Errorf("step %s was not resumed", in.Task.Step)
	}
	name := &pb.GetInputRequest{ExecutionId: in.Task.ExecutionId, Attachment: resumed.Number}
	return in.read(ctx, resumed.Data, name, into)
}

func (in Inputs) read(ctx context.Context, data []byte, name *pb.GetInputRequest, into any) error {
	if data == nil {
		fetched, err := calls.Retry(ctx, in.scheduler.GetInput, name)
		if err != nil {
			return err
		}
		data = fetched.Data
	}
	return json.Unmarshal(data, into)
}
