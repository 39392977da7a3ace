package agent

import "time"

// clock relates an agent's monotonic clock to the run's. The agent read its clock at some time between a ping's
// leaving and the pong's arrival, so each exchange bounds the difference, whatever the network did.
type clock struct {
	readings int
	// ahead is the agent's clock less the run's, and err is half of the round trip that gave it.
	ahead, err time.Duration
	// wall is how far the agent's wall clock is ahead of ours.
	wall time.Duration
	// fixed means that the agent has been told ahead.
	// From then on a change goes into drift, which is added to its samples.
	fixed bool
	drift time.Duration
}

func (c *clock) observe(p *pong, arrived time.Duration, wallNow time.Time) {
	least, most := p.Clock-arrived, p.Clock-p.Sent
	c.readings++
	if c.fixed {
		// The smallest move that agrees with the reading, so that a slow exchange moves nothing.
		c.drift = c.ahead - min(max(c.ahead-c.drift, least), most)
		return
	}
	if half := (arrived - p.Sent) / 2; c.readings == 1 || half < c.err || c.ahead < least || c.ahead > most {
		c.ahead, c.err, c.wall = least+half, half, p.Wall.Sub(wallNow.Round(0))+half
	}
}
