// Stands in for the PopLibs header of this name: the registers through which to call
// lowerBinarySearch and upperBinarySearch, which are in runtime/.
//
// Both search sorted words that differ from the target by less than 2^31. They overwrite only
// their result, $m3, $m4 and $m6.

#ifndef IPUSIM_BINARY_SEARCH_H_S
#define IPUSIM_BINARY_SEARCH_H_S

#define mBS_indicesPtr m0    // the address of the words
#define mBS_numIndices m1    // how many there are
#define mBS_targetValue m2
#define mBS_startIndex m7    // the result of the lower search
#define mBS_endIndex m10     // the result of the upper search
#define mBS_retLr m11        // the link register

#endif
