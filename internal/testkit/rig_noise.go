package testkit

import "math/rand/v2"

// Noise returns n bytes of text that need no escape in JSON and that compress by a quarter at most. A test of
// pages or of DynamoDB's limits needs such content, since the store would shrink a repeated letter to nothing.
func Noise(n int) string {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	text := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text) // it never fails
	for i, b := range text {
		text[i] = alphabet[b%64]
	}
	return string(text)
}
