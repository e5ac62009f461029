/* The server's paths, and the answers to them. */
#pragma once

#include "serve/guard.h"
#include "serve/request.h"

#define SERVE_PPROF_PATH "/debug/pprof/"

/* Admits the request, runs its handler and queues the response. */
enum MHD_Result routes_answer(struct request *request, const struct guard *guard, const char *method);

int serve_page(struct request *request);
int serve_summary(struct request *request);
int serve_timeline(struct request *request);
int serve_labels(struct request *request);

int serve_explanation(struct request *request);
int serve_stalls(struct request *request);
int serve_threads(struct request *request);

int serve_flame_data(struct request *request);
int serve_flame_svg(struct request *request);
int serve_flame_html(struct request *request);
int serve_stored_profile(struct request *request);

int serve_pprof_index(struct request *request);
int serve_pprof(struct request *request);

int serve_metrics(struct request *request);
int serve_health(struct request *request);
