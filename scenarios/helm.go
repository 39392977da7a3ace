package scenarios

// Helm is how the install and the upgrade are performed.
type Helm struct {
	Wait  bool   `yaml:"wait"`
	Reuse string `yaml:"reuse"`
}
