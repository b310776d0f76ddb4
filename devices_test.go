package ducksplit_test

import (
	"errors"
	"testing"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/trickle"
)

func TestALakeClustersOnTheEnginesDevice(t *testing.T) {
	ctx := t.Context()
	engine, err := ducksplit.Open(ctx, ducksplit.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	lake, err := trickle.Open(ctx, t.TempDir(), trickle.Options{Clustering: trickle.DeviceOptions{Device: "cpu", Share: new(1.0), Devices: engine.Devices()}})
	if err != nil {
		t.Fatal(err)
	}
	_, err = lake.Run(ctx, trickle.RunOptions{}, func(run *trickle.Run) error {
		_, err := run.Replace(ctx, "t", trickle.SQL("SELECT range % 7 AS a, range % 11 AS b FROM range(100)"), trickle.WriteOptions{ClusterBy: []string{"a", "b"}})
		return err
	})
	if err = errors.Join(err, lake.Close()); err != nil {
		t.Fatal(err)
	}
	opened := engine.Devices().Opened()
	if len(opened) != 1 {
		t.Fatalf("the engine has %d devices, want the one that the lake used", len(opened))
	}
	if _, err := engine.Devices().Best("cpu"); err != nil {
		t.Errorf("closing the lake has closed the engine's devices: %v", err)
	}
}
