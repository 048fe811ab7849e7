// The reference workloads, on MPI. docs/performance.md defines each one, and
// "lcibench compare" builds and runs this file.
//
//   mpibench WORKLOAD SIZE[,SIZE...] [WORKERS [BATCH_SECONDS [WINDOW_LIMIT]]]
//
// For each size rank 0 prints one JSON line: the median of 9 timed batches.
// WINDOW_LIMIT, in bytes, narrows stream's window at large sizes.
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW = 64, BATCHES = 9, DEPTH = 10000 };
#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, ranks, size, workers = 1, window;
static double batch_seconds = 0.04;
static long window_limit;
static char *out, *in;
static MPI_Win win;

static void pingpong(long n, int tag, char *o, char *i) {
  for (long k = 0; k < n; k++) {
    if (rank == 0) MPI_Send(o, size, MPI_BYTE, 1, tag, WORLD);
    MPI_Recv(i, size, MPI_BYTE, 1 - rank, tag, WORLD, IGNORE);
    if (rank == 1) MPI_Send(o, size, MPI_BYTE, 0, tag, WORLD);
  }
}

static void latency(long n) { pingpong(n, 0, out, in); }

static void stream(long n) {
  MPI_Request reqs[WINDOW];
  char ack = 0;
  for (long k = 0; k < n; k++) {
    for (int w = 0; w < window; w++) {
      if (rank == 0) MPI_Isend(out, size, MPI_BYTE, 1, 0, WORLD, &reqs[w]);
      else MPI_Irecv(in + (size_t)w * size, size, MPI_BYTE, 0, 0, WORLD, &reqs[w]);
    }
    MPI_Waitall(window, reqs, MPI_STATUSES_IGNORE);
    if (rank == 0) MPI_Recv(&ack, 1, MPI_BYTE, 1, 1, WORLD, IGNORE);
    else MPI_Send(&ack, 1, MPI_BYTE, 0, 1, WORLD);
  }
}

static long worker_rounds;

static void *worker(void *arg) {
  char *buf = calloc(2, size + 64);
  pingpong(worker_rounds, (int)(long)arg, buf, buf + size + 64);
  free(buf);
  return NULL;
}

static void concurrent(long n) {
  pthread_t *threads = calloc(workers, sizeof *threads);
  worker_rounds = n;
  for (long t = 0; t < workers; t++) pthread_create(&threads[t], NULL, worker, (void *)t);
  for (long t = 0; t < workers; t++) pthread_join(threads[t], NULL);
  free(threads);
}

static void match(long n) {
  char go = 0;
  for (long k = 0; k < n; k++) {
    if (rank == 0) {
      static MPI_Request reqs[DEPTH];
      for (int t = 0; t < DEPTH; t++) MPI_Isend(out, size, MPI_BYTE, 1, t, WORLD, &reqs[t]);
      MPI_Send(&go, 1, MPI_BYTE, 1, DEPTH, WORLD);
      MPI_Waitall(DEPTH, reqs, MPI_STATUSES_IGNORE);
      MPI_Recv(&go, 1, MPI_BYTE, 1, DEPTH, WORLD, IGNORE);
    } else {
      MPI_Recv(&go, 1, MPI_BYTE, 0, DEPTH, WORLD, IGNORE);
      for (int t = DEPTH - 1; t >= 0; t--) MPI_Recv(in, size, MPI_BYTE, 0, t, WORLD, IGNORE);
      MPI_Send(&go, 1, MPI_BYTE, 0, DEPTH, WORLD);
    }
  }
}

static void put(long n) {
  for (long k = 0; k < n && rank == 0; k++) {
    MPI_Put(out, size, MPI_BYTE, 1, 0, size, MPI_BYTE, win);
    MPI_Win_flush(1, win);
  }
}

static void get(long n) {
  for (long k = 0; k < n && rank == 0; k++) {
    MPI_Get(in, size, MPI_BYTE, 1, 0, size, MPI_BYTE, win);
    MPI_Win_flush(1, win);
  }
}

static void barrier(long n) {
  while (n--) MPI_Barrier(WORLD);
}

static void broadcast(long n) {
  for (long k = 0; k < n; k++) MPI_Bcast(in, size, MPI_BYTE, k % ranks, WORLD);
}

static void allgather(long n) {
  while (n--) MPI_Allgather(out, size, MPI_BYTE, in, size, MPI_BYTE, WORLD);
}

static void allreduce(long n) {
  while (n--) MPI_Allreduce(out, in, size / 8, MPI_DOUBLE, MPI_SUM, WORLD);
}

static void alltoall(long n) {
  while (n--) MPI_Alltoall(out, size, MPI_BYTE, in, size, MPI_BYTE, WORLD);
}

// Seconds that n rounds take, the same figure on every rank.
static double timed(void (*run)(long), long n) {
  MPI_Barrier(WORLD);
  double start = MPI_Wtime();
  run(n);
  MPI_Barrier(WORLD);
  double seconds = MPI_Wtime() - start;
  MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, WORLD);
  return seconds;
}

static int ascending(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static const struct workload { const char *name; void (*run)(long); int pair; } all[] = {
    {"latency", latency, 1},     {"stream", stream, 1},       {"match", match, 1},
    {"concurrent", concurrent, 1}, {"put", put, 1},           {"get", get, 1},
    {"barrier", barrier, 0},     {"broadcast", broadcast, 0}, {"allgather", allgather, 0},
    {"allreduce", allreduce, 0}, {"alltoall", alltoall, 0}};

static long ops_per_round(void (*run)(long)) {
  if (run == latency) return 2;
  if (run == stream) return window;
  if (run == match) return DEPTH;
  return run == concurrent ? 2L * workers : 1;
}

// Touched memory for that many blocks.
static char *buffer(int blocks) {
  size_t bytes = (size_t)size * blocks + 64;
  char *buf = malloc(bytes);
  if (!buf) fprintf(stderr, "no memory for %zu bytes\n", bytes), MPI_Abort(WORLD, 1);
  return memset(buf, 0x3f, bytes);
}

static void measure(const struct workload *w) {
  void (*run)(long) = w->run;
  window = WINDOW;
  if (window_limit && (long)size * WINDOW > window_limit) window = size < window_limit ? window_limit / size : 1;
  out = buffer(ranks);
  in = buffer(run == stream && rank == 1 ? window : ranks);
  int onesided = run == put || run == get;
  if (onesided) {
    char *base;
    size_t bytes = (size_t)size * ranks + 64;
    MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &base, &win);
    memset(base, 1, bytes);
    MPI_Win_lock_all(0, win);
  }

  long n = 1;
  timed(run, 1);
  while (timed(run, n) < batch_seconds) n *= 2;
  double ns[BATCHES];
  for (int b = 0; b < BATCHES; b++) ns[b] = timed(run, n) * 1e9 / (n * ops_per_round(run));
  qsort(ns, BATCHES, sizeof *ns, ascending);
  if (rank == 0)
    printf("{\"workload\":\"%s\",\"size\":%d,\"ranks\":%d,\"workers\":%d,\"ns_per_op\":%.1f}\n",
           w->name, size, ranks, workers, ns[BATCHES / 2]);
  fflush(stdout);

  if (onesided) MPI_Win_unlock_all(win), MPI_Win_free(&win);
  free(out), free(in);
}

int main(int argc, char **argv) {
  if (argc < 3)
    return fprintf(stderr, "usage: mpibench WORKLOAD SIZE[,SIZE...] [WORKERS [BATCH_SECONDS [WINDOW_LIMIT]]]\n"), 2;
  if (argc > 3) workers = atoi(argv[3]);
  if (argc > 4) batch_seconds = atof(argv[4]);
  if (argc > 5) window_limit = atol(argv[5]);
  const struct workload *w = all, *end = all + sizeof all / sizeof *all;
  while (w < end && strcmp(w->name, argv[1])) w++;
  if (w == end) return fprintf(stderr, "unknown workload %s\n", argv[1]), 2;

  int provided;
  MPI_Init_thread(&argc, &argv, w->run == concurrent ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  if (w->pair && ranks != 2) return fprintf(stderr, "%s takes 2 ranks\n", w->name), 2;
  for (char *rest = argv[2], *text; (text = strsep(&rest, ","));) {
    size = atoi(text);
    measure(w);
  }
  return MPI_Finalize();
}
