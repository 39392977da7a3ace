image: ""
warmUp: 0s
