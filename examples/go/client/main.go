// Delivers the order on standard input, approves it when it pauses, and prints the result.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"example.com/parcels/calls"
	pb "example.com/parcels/gen/headrace/v1"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	order, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	toIntake, err := calls.Connect("INTAKE")
	if err != nil {
		return err
	}
	toScheduler, err := calls.Connect("SCHEDULER")
	if err != nil {
		return err
	}
	intake, executions := pb.NewIntakeServiceClient(toIntake), pb.NewExecutionServiceClient(toScheduler)

	// The key and the request id are made once, so that a repeated call acts once.
	delivery := &pb.DeliverRequest{Source: "parcels-go", Body: order, Key: calls.NewID()}
	receipt, err := calls.Retry(ctx, intake.Deliver, delivery)
	if err != nil {
		return err
	}
	if len(receipt.ExecutionIds) == 0 {
		return errors.New(receipt.Note)
	}
	id := receipt.ExecutionIds[0]
	fmt.Println("started", id)

	if _, err := waitFor(ctx, executions, id, pb.ExecutionStatus_EXECUTION_STATUS_PAUSED); err != nil {
		return err
	}
	action := &pb.Action{Kind: pb.ActionKind_ACTION_KIND_RESUME, Data: []byte(`{"by":"client"}`)}
	approval := &pb.ApplyActionRequest{Id: id, Action: action, RequestId: calls.NewID()}
	if _, err := calls.Retry(ctx, executions.ApplyAction, approval); err != nil {
		return err
	}
	fmt.Println("approved")

	output, err := waitFor(ctx, executions, id, pb.ExecutionStatus_EXECUTION_STATUS_SUCCEEDED)
	if err != nil {
		return err
	}
	fmt.Println(string(output))
	return nil
}

// waitFor waits for a status, and fails if the execution ends without it.
func waitFor(
	ctx context.Context, executions pb.ExecutionServiceClient, id string, wanted pb.ExecutionStatus,
) ([]byte, error) {
	request := &pb.WaitExecutionRequest{Id: id, Statuses: []pb.ExecutionStatus{wanted}}
	// A wait is answered after about 20 seconds in any case.
	for {
		answer, err := calls.Retry(ctx, executions.WaitExecution, request)
		if err != nil {
			return nil, err
		}
		switch answer.Status {
		case wanted:
			return answer.Output, nil
		case pb.ExecutionStatus_EXECUTION_STATUS_SUCCEEDED,
			pb.ExecutionStatus_EXECUTION_STATUS_FAILED,
			pb.ExecutionStatus_EXECUTION_STATUS_CANCELLED:
			return nil, fmt.Errorf("execution %s ended %s; see: headrace executions get %[1]s", id, answer.Status)
		}
	}
}
