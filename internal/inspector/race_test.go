package inspector

import "testing"

func TestAStepShowsTheLosersOfItsRace(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run("race", "t", `{}`)
	var states []string
	for _, task := range get[taskList](s, "tasks", "id", "t", "step", "1").Tasks {
		states = append(states, task.Node+" "+string(task.State))
	}
	s.is("tasks", states, `["quick done","never abandoned"]`)
	s.is("ran", get[overview](s, "thread", "id", "t").Rows[1].Ran, `[{"node":"quick","count":1}]`)
}
