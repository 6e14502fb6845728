# The jobs of work.py for Sidekiq. Run directly, it is the loop of orders.py.

require "json"
require "sidekiq"

URL = "redis://#{ENV.fetch("REDIS_BACKEND")}"
LEDGER = File.open(ENV.fetch("BENCH_LEDGER"), "ab")

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

# By default it builds two log lines for each job, even if they are not written.
class SilentJobLogger
  def call(*) = yield
  def prepare(*) = yield
end

Redis.silence_deprecations = true if Redis.respond_to?(:silence_deprecations=)
Sidekiq.redis = {url: URL}
Sidekiq.options[:job_logger] = SilentJobLogger

class Noop
  include Sidekiq::Worker

  def perform(args) = LEDGER.syswrite([args["n"], now].pack("dd"))
end

class Wait < Noop
  def perform(args)
    sleep 0.01
    super
  end
end

class Burn < Noop
  def perform(args)
    finish = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + 0.001
    nil while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < finish
    super
  end
end

if $PROGRAM_NAME == __FILE__
  $stdout.sync = true
  $stdin.each_line do |line|
    job, first, count, extra = JSON.parse(line)
    began = now
    (first...first + count).each_slice(500) do |numbers|
      args = numbers.map { |n| [{"n" => n, **extra}] }
      Sidekiq::Client.push_bulk("queue" => "bench", "class" => job.capitalize, "args" => args)
    end
    puts "#{began} #{now}"
  end
end
