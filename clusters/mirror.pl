# The registry mirror of one node. It listens on the node's loopback, and outlives the process that made the cluster.
# It answers for a loaded image from a file. It passes any other request to midflight through a pipe, so the node never
# dials the host and never sees a credential. A 404 sends containerd on to the real registry.
# Only perl-base is used, which every Debian and Ubuntu has.
use strict;
use Fcntl;
use IO::Socket::INET;
use POSIX qw(mkfifo setsid);

my ($folder, $hosts_file) = @ARGV;
chdir $folder or die "$folder: $!";
mkfifo 'requests', 0600;
my $listener = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 128) or die "listen: $!";

# The token keeps out pods that share the node's network.
open my $random, '<', '/dev/urandom' or die "/dev/urandom: $!";
read $random, my $token, 16;
$token = unpack 'H*', $token;

umask 077;
my $host = sprintf 'host."http://127.0.0.1:%d"', $listener->sockport;
open my $hosts, '>', $hosts_file or die "$hosts_file: $!";
print $hosts qq([$host]\ncapabilities = ["pull", "resolve"]\n[$host.header]\nX-Midflight-Token = "$token"\n);
close $hosts or die "$hosts_file: $!";

if (my $server = fork // die "fork: $!") {
    print $server;
    exit;
}
setsid;
open STDIN, '<', '/dev/null';
open STDOUT, '>', '/dev/null';
open STDERR, '>', 'errors';
@SIG{qw(CHLD PIPE)} = qw(IGNORE IGNORE);
while (1) {
    my $client = $listener->accept or next;
    next if fork // 1;
    answer($client) or print $client "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
    exit;
}

sub answer {
    my ($client) = @_;
    local $/ = "\r\n\r\n";
    alarm 120;
    my $request = <$client>;
    $request =~ /^X-Midflight-Token: $token\r$/mi or return;
    my ($method, $path, $registry) = $request =~ m{^(GET|HEAD) /v2/([\w./:-]+)\?ns=([\w.%-]+) } or return;
    $registry =~ s/%3A/:/i;
    my $response;
    if (open $response, '<', "loaded/$registry/$path") {
        tell_midflight("loaded $method $registry $path");
    } else {
        mkfifo "answer-$$", 0600;
        my $answered = tell_midflight("answer-$$ $method $registry $path") && open $response, '<', "answer-$$";
        unlink "answer-$$";
        $answered or return;
    }
    alarm 0;
    my $head = <$response> // return;
    print $client $head or return 1;
    while ($method eq 'GET' && read $response, my $chunk, 1 << 16) {
        print $client $chunk or last;
    }
    return 1;
}

# This fails at once if midflight has ended, because the pipe then has no reader.
sub tell_midflight {
    sysopen my $requests, 'requests', O_WRONLY | O_NONBLOCK or return;
    return syswrite $requests, "$_[0]\n";
}
