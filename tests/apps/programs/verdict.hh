// Counts wrong answers, and names each.
#pragma once

#include <cstdio>

class Verdict
{
  public:
    void check(bool is_right, const char *what, size_t n)
    {
        if (!is_right)
            printf("wrong: %s of %zu\n", what, n);
        n_wrong += !is_right;
    }

    int finish() const
    {
        puts(n_wrong == 0 ? "all are right" : "some are wrong");
        return n_wrong == 0 ? 0 : 1;
    }

  private:
    int n_wrong = 0;
};
