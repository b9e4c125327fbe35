package ddb

import (
	"hash/crc32"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
)

// A shard is a partition key of an index, and takes 1,000 write units a second. Every index has Shards of
// them, and a deployment may give the due and list indexes up to MaxShards.
const (
	Shards    = 16
	MaxShards = 256
)

// The item that holds a number of shards above Shards. It is beside the task of no caller and no ID,
// where every role that reads or writes tasks can reach it.
const (
	ShardsSK   = "shards"
	ShardCount = "shards" // N
)

// Shard returns a task's partition in each index, from 0 to Shards-1.
func Shard(key task.Key) int { return shardOf(key, Shards) }

func shardOf(key task.Key, n int) int {
	return int(crc32.ChecksumIEEE([]byte(TaskPK(key))) % uint32(n))
}

// Reshard moves the due and list entries of one of a task's items to the task's shard among n.
func Reshard(item Item, key task.Key, n int) {
	for _, name := range []string{DueShard, ListShard} {
		if item[name] != nil {
			item[name] = N(shardOf(key, n))
		}
	}
}

// ShardsItem returns the item which says that n shards are in use.
func ShardsItem(n int) Item {
	item := ItemKey(task.Key{}, ShardsSK)
	item[Format], item[ShardCount] = N(store.Format), N(n)
	return item
}
