/* The files of web/, as mk/generated.mk joins them. Each ends in a NUL. */
#pragma once

extern const unsigned char assets_svg_script[];
extern const unsigned char assets_svg_style[];
extern const unsigned char assets_page_style[];
extern const unsigned char assets_flame_script[];
extern const unsigned char assets_timeline_script[];
extern const unsigned char assets_threads_script[];
