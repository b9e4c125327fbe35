// Package storetest gives tests a DynamoDB Local, tables of their own, a tap to watch and break requests, and the contract
// that every registry must pass.
package storetest
